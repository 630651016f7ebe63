from thermolib.cli import main

raise SystemExit(main())
