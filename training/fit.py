"""The same as `lgcap fit`."""

import sys

from lgcap_tf.cli import main

if __name__ == "__main__":
    sys.exit(main(["fit", *sys.argv[1:]]))
