from functools import partial

import pytest
from machine import run_on_a_loop

from nextclick.serving.scheduling import SerialThread


def test_a_serial_thread_goes_on_in_order_after_an_error_or_a_cancellation():
    async def steps():
        thread, done = SerialThread(), []
        thread.submit(partial(done.append, 1)).cancel()
        with pytest.raises(ZeroDivisionError):
            await thread.submit(lambda: 1 / 0)
        assert await thread.submit(done.copy) == [1]
        thread.submit(partial(done.append, 2))
        thread.close()
        assert done == [1, 2]

    run_on_a_loop(steps())
