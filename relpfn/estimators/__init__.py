"""What an analyst calls: classifiers for one table and for a database, and a backtest."""
