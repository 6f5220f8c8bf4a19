from wbdwi.cli.main import main

raise SystemExit(main())
