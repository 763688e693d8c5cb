// A socket that reconnects, and the notices that say when one is down.

const SILENCE_MS = 25_000; // The server pings about every 10 s.
const GRACE_MS = 1500; // A blip that mends itself is not worth a notice.
const NO_ACCESS = 4403;
const troubles = new Map();

export function reportTrouble(source, troubled) {
  if (!troubled) troubles.delete(source);
  else if (!troubles.has(source)) troubles.set(source, performance.now());
  showTrouble();
  if (troubled) setTimeout(showTrouble, GRACE_MS + 50);
}

function showTrouble() {
  const lasting = [...troubles.values()].some((since) => performance.now() - since >= GRACE_MS);
  document.getElementById("disconnected").hidden = !lasting || !document.getElementById("signed-out").hidden;
}

export function reportAccess(allowed) {
  document.getElementById("signed-out").hidden = allowed;
  showTrouble();
}

// `path` is asked anew for each connection, so that it can name where to go on from.
export function listen(path, { onOpen, onMessage, onClose }) {
  const source = Symbol();
  let failures = 0;

  function connect() {
    const socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}${path()}`);
    let watchdog;
    const expectMore = () => {
      clearTimeout(watchdog);
      watchdog = setTimeout(lost, SILENCE_MS);
    };
    // A dead connection can take minutes to close, so this does not wait for it.
    function lost(event) {
      clearTimeout(watchdog);
      removeEventListener("offline", lost);
      socket.onopen = socket.onmessage = socket.onclose = null;
      socket.close();
      if (event?.code === NO_ACCESS) reportAccess(false);
      reportTrouble(source, true);
      onClose?.();
      setTimeout(connect, Math.min(250 * 2 ** failures++, 4000) * (1 + Math.random() / 4));
    }
    socket.onopen = () => {
      reportTrouble(source, false);
      onOpen?.();
    };
    socket.onmessage = ({ data }) => {
      failures = 0;
      expectMore();
      onMessage(JSON.parse(data));
    };
    socket.onclose = lost;
    addEventListener("offline", lost);
    expectMore();
  }
  connect();
}
