"""The steps that every analysis shares: Data, Settings, Results and Export."""
