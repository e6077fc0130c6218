"""The pages of `pqmqtt web`. They read the store, and write nothing."""
