"""Usage: ever_new.py SECONDS [NAME]

For so much CPU time, compiles a function with a new name and runs it, again and again.
"""

import itertools
import sys
import time


def template():
    for _ in range(20000):
        pass


def main():
    for number in itertools.count():
        name = sys.argv[2] if sys.argv[2:] else f"fresh_{number}"
        code = template.__code__.replace(co_name=name, co_qualname=name, co_firstlineno=number + 1)
        kept.append(type(template)(code, {}))
        kept[-1]()
        del kept[:-3000]
        if time.process_time() > float(sys.argv[1]):
            return


kept = []
main()
