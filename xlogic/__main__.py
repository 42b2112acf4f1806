from xlogic.cli import main

raise SystemExit(main())
