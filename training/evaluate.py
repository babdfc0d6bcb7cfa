"""The same as `lgcap evaluate`."""

import sys

from lgcap_tf.cli import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
