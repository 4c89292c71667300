import sys

from dedupe_spark.cli import main

sys.exit(main())
