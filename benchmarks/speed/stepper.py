"""The process of `Install.stepping`. For each line that it reads, it prints one step's figures."""

import json
import sys
from importlib import import_module

if __name__ == "__main__":
    module, name, arguments = json.loads(sys.argv[1])
    steps = getattr(import_module(module), name)(*arguments)
    for _ in sys.stdin:
        print(json.dumps(next(steps)), flush=True)
