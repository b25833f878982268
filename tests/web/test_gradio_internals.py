"""Fails when Gradio changes the private parts that the page uses."""

import inspect

import gradio as gr
import pytest
from gradio.queueing import Queue

from explorer.web.page import slow_idle_polling


@pytest.mark.parametrize(
    ("loop", "pause"),
    [
        (Queue.start_processing, "sleep_when_free"),
        (Queue.start_progress_updates, "progress_update_sleep_when_free"),
    ],
)
def test_the_idle_queue_sleeps_for_as_long_as_we_ask(loop, pause):
    blocks = gr.Blocks(analytics_enabled=False).queue()
    slow_idle_polling(blocks)
    assert f"asyncio.sleep(self.{pause})" in inspect.getsource(loop)
    assert getattr(blocks._queue, pause) == 0.025
