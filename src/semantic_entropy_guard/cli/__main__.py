from semantic_entropy_guard.cli import main

raise SystemExit(main())
