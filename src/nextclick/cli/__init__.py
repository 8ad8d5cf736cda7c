"""The command line. Commands import their work when they run, so that --help is quick."""

import atexit
import gc
import logging
import os
import sys
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter, config

from nextclick.cli import folders, lists, logs, models, serving
from nextclick.cli.arguments import invocation
from nextclick.cli.demo import demo
from nextclick.cli.studies import study
from nextclick.errors import InputError
from nextclick.progress import notes
from nextclick.tables import printable
from nextclick.wording import using_flags

BAD_INPUT, INTERRUPTED = 2, 130
_YOUNG_OBJECTS = 5000  # between collections; with the default, they take a tenth of start-up

app = App(
    name="nextclick",
    help="Predict what a visitor opens next, from the clicks of the current visit.",
    default_parameter=Parameter(negative=(), show_env_var=True),
    help_format="plaintext",
    result_action="return_value",
)
_COMMANDS: list[Callable[..., None]] = [
    demo,
    logs.inspect,
    logs.evaluate,
    models.fit,
    lists.recommend,
    lists.rank,
    models.export,
    logs.tune,
]
for order, command in enumerate(_COMMANDS):
    app.command(command, sort_key=order)
app.command(serving.serve, sort_key=len(_COMMANDS), config=config.Env("NEXTCLICK_", command=False))
app.command(folders.backup, sort_key=101)
app.command(folders.restore, sort_key=102)
app.command(folders.rollback, sort_key=103)
app.command(serving.compile_kernels, name="compile", sort_key=200)
app.command(study)


@using_flags()
def main(arguments: Sequence[str] | None = None) -> int:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin at start-up
    gc.set_threshold(_YOUNG_OBJECTS)
    atexit.register(gc.freeze)  # the last collection would only hold up the exit
    if "://" in os.environ.get("NEXTCLICK_PORT", ""):  # Kubernetes sets it for a Service so named
        del os.environ["NEXTCLICK_PORT"]
    handler = logging.StreamHandler()
    notes.addHandler(handler)
    notes.setLevel(logging.INFO)
    invocation[:] = sys.argv[1:] if arguments is None else arguments
    try:
        app(invocation, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, CycloptsError, OSError) as error:
        named = isinstance(error, OSError) and error.filename
        message = (
            f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and named else error
        )
        print(f"nextclick: {printable(' '.join(str(message).splitlines()))}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    finally:
        notes.removeHandler(handler)
    return 0
