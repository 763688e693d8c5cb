PROJECT_SECRET, OTHER_SECRET = "sk-of-the-project-123", "sk-of-another-one-456"
