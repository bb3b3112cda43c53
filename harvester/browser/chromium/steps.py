"""The steps that a template adds to a site's pages."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Mapping, Sequence

from harvester.browser.chromium.frames import Frames
from harvester.browser.chromium.messages import Send
from harvester.policy.browsing.actions import Caution

_TICK = 0.1
_MOST_SCREENS = 200


async def take(steps: Sequence[Mapping[str, object]], frames: Frames, step_timeout: float, send: Send) -> None:
    """Take the steps in order. One that fails is noted by its number, and the next is tried all the same."""
    frames.load.gate.caution = Caution.STEP
    for number, step in enumerate(steps, 1):
        if not await _has_worked(step, frames, step_timeout):
            send("note", note=f"browser:step-failed:{number}")
        await frames.settle()


async def _has_worked(step: Mapping[str, object], frames: Frames, step_timeout: float) -> bool:
    match step:
        case {"wait": float(seconds)}:
            with frames.load.waiting():  # The operator's pause is not the page's time.
                await asyncio.sleep(seconds)
            return True
        case {"script": str(script)}:
            whole = f"(async () => {{ {script}\n}})().then(() => true)"
            return bool(await frames.evaluate(frames.page.main_frame, whole, runs_page_scripts=True))
    [(action, selector)] = step.items()
    give_up = frames.load.clock + step_timeout
    while frames.load.clock < give_up:
        for frame in frames.live():
            script = f"__controls.step({json.dumps(action)}, {json.dumps(selector)})"
            if await frames.evaluate(frame, script, runs_page_scripts=True):
                for _ in range(_MOST_SCREENS if action == "scroll" else 0):
                    await frames.settle()
                    if await frames.evaluate(frame, script) != "moved":
                        break
                return True
        await asyncio.sleep(_TICK)
    return False
