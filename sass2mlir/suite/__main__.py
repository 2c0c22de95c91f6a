import sys

from sass2mlir.suite.command import main

if __name__ == "__main__":
    main(sys.argv[1:])
