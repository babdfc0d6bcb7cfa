"""The same as `lgcap ablate`."""

import sys

from lgcap_tf.cli import main

if __name__ == "__main__":
    sys.exit(main(["ablate", *sys.argv[1:]]))
