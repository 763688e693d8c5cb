// A socket that reconnects, and the notices that say when one is down.

const IDLE_TIMEOUT_MS = 25_000; // The server pings about every 10 s.
const GRACE_MS = 1500; // A shorter outage shows no notice.
const NO_ACCESS = 4403;
const failingSince = new Map();

export function reportFailure(source, failed) {
  if (!failed) failingSince.delete(source);
  else if (!failingSince.has(source)) failingSince.set(source, performance.now());
  updateNotice();
  if (failed) setTimeout(updateNotice, GRACE_MS + 50);
}

function updateNotice() {
  const lasting = [...failingSince.values()].some((since) => performance.now() - since >= GRACE_MS);
  document.getElementById("disconnected").hidden = !lasting;
}

// `path` is called for each connection, so that it can include the position to resume from.
export function listen(path, { onOpen, onMessage, onClose }) {
  const source = Symbol();
  let failures = 0;

  function connect() {
    const socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}${path()}`);
    let watchdog;
    const resetWatchdog = () => {
      clearTimeout(watchdog);
      watchdog = setTimeout(onLost, IDLE_TIMEOUT_MS);
    };
    // A dead connection can take minutes to close, so this does not wait for it.
    function onLost(event) {
      clearTimeout(watchdog);
      removeEventListener("offline", onLost);
      socket.onopen = socket.onmessage = socket.onclose = null;
      socket.close();
      if (event?.code === NO_ACCESS) document.dispatchEvent(new Event("console:refused"));
      reportFailure(source, true);
      onClose?.();
      setTimeout(connect, Math.min(250 * 2 ** failures++, 4000) * (1 + Math.random() / 4));
    }
    socket.onopen = () => {
      reportFailure(source, false);
      onOpen?.();
    };
    socket.onmessage = ({ data }) => {
      failures = 0;
      resetWatchdog();
      onMessage(JSON.parse(data));
    };
    socket.onclose = onLost;
    addEventListener("offline", onLost);
    resetWatchdog();
  }
  connect();
}
