/** A mistake in the options, a file or a command. Its message names the cause and the remedy. */
export class UsageError extends Error {}
