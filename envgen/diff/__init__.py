"""What has changed in the generated folders since a git revision."""
