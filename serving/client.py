"""The same as `lgcap client`."""

import sys

from lgcap_tf.cli import main

if __name__ == "__main__":
    sys.exit(main(["client", *sys.argv[1:]]))
