from aiohttp.test_utils import TestClient, TestServer

from worthsense.config import LOOPBACK
from worthsense.ui.server import Page, guard_for


async def test_the_page_takes_appointments_and_answers(desk):
    async def section():
        reply = await client.get("/sections?name=reminders")
        return (await reply.json())["sections"]["reminders"]

    async def send(command, **fields):
        reply = await client.post(f"/command/remind_{command}", json=fields)
        assert reply.ok, await reply.text()

    desk.configure(on=False)
    app = Page(desk.state).app(guard_for(LOOPBACK, None, ()))
    async with desk.running(), TestClient(TestServer(app, host=LOOPBACK)) as client:
        assert await section() == ""
        desk.configure()
        await desk.ask("reload")
        await send("add", text="<i>Gym</i>", at="fri 18:00", before="1h", every="week")
        await send("add", text="<i>Tea</i>", at="now", before=None, every=None)
        await desk.listed(lambda agenda: agenda["fired"] and agenda["fired"][0]["time"])
        await send("answer", number="3", wanted="both")
        await send("speech", allowed="on")
        html = await section()
        assert "<i>" not in html
        for text in ("Tea&lt;", "✓ Both", "Forbid speech", "18:00, every week, reminder Fri 17:00"):
            assert text in html
        await send("remove", number="1")
        assert "Gym" not in await section()
