"""`envgen try`: run the project's command, diagnose its failure, fix the environment, and run it again."""
