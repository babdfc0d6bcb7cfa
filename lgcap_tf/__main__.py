from lgcap_tf.cli import main

raise SystemExit(main())
