"""Paper A: methods that turn a recording's cooling curves into at most 32 images."""
