"""What a project's code does without a LangChain tool or model: requests, commands, mail, SQL and files."""
