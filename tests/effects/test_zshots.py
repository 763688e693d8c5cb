from tests.harness.model import call
def test_shots(trial, sign_in):
    import os; os.makedirs("/tmp/shots", exist_ok=True)
    t=trial
    done,_=t.approve_all(t.submit("posts_then_writes", path="/refunds?x=1"))
    rep=t.api.until(t.api.replay(done))
    for w in ("by_requests","by_run","by_sqlite"):
        t.api.until(t.approve_all(t.submit(w, agent="in_tool"))[0])
    t.classes("in_tool", fetch="read")
    t.api.until(t.submit("opens_a_socket")); t.api.until(t.submit("by_requests", method="GET"))
    t.api.until(t.submit(agent="offers", replies=["hi"]))
    t.classes("offers", pay="risky")
    f=t.submit(agent="offers", replies=[call("pay", amount=5)], pause=True); t.decide(f); t.api.pending(f)
    ts=[t.submit(w, path="/refunds") for w in ("by_requests","by_mail","by_run","by_sqlite","by_remote_graph")]
    ts.append(t.submit(agent="offers", replies=["x"], provider="sdk", tools=[{"type":"mcp","server_label":"shop","server_url":t.world.url},{"type":"web_search"}]))
    for x in ts[:-1]: t.api.pending(x)
    p=sign_in(t.stack,"admin",viewport={"width":1280,"height":800})
    def shot(n,u,h=800):
        p.set_viewport_size({"width":1280,"height":h}); p.goto(u); p.wait_for_timeout(900); p.screenshot(path=f"/tmp/shots/{n}.png")
    ids=dict(t.stack.query("select name,id from console_agent"))
    shot("inbox","/admin/approvals/",2400)
    shot("acts",f"/admin/console/agent/{ids['acts']}/change/",1900)
    shot("rules","/admin/console/toolrule/",1700)
    r=t.stack.query("select id from console_toolrule where name='fetch'")[0][0]
    shot("tool",f"/admin/console/toolrule/{r}/change/")
    shot("fn",f"/admin/tasks/{f['id']}/",1200)
    shot("compare",f"/admin/tasks/{done['id']}/compare/{rep['id']}/")
    shot("play",f"/admin/tasks/{rep['id']}/play/?step=3")
    shot("agents","/admin/console/agent/")
    shot("home","/admin/")
