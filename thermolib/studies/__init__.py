"""The costly experiments: settings in, plain numbers out, by way of the store."""
