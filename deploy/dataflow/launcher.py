"""The Flex Template's entry point. Dataflow passes each parameter as --name=value, and adds its own."""

import sys

from webtext.cli import main

if __name__ == "__main__":
    sys.exit(main(["build", *sys.argv[1:]]))
