"""The same as `lgcap export`."""

import sys

from lgcap_tf.cli import main

if __name__ == "__main__":
    sys.exit(main(["export", *sys.argv[1:]]))
