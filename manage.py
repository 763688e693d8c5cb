#!/usr/bin/env python
from agentops.cli import main

if __name__ == "__main__":
    main()
