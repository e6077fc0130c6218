/** What the computer has at its end of a serial port. */
export interface Port {
  /** Whether a program has it open. Only then is DTR raised, and the device read. */
  readonly open: boolean;
  /** Whether it takes more from the device. */
  readonly hasRoom: boolean;
  /** Bytes on their way to the device. The carrier removes those that it delivers. */
  readonly outgoing: number[];
  receive(bytes: Iterable<number>): void;
  appear(): void;
  vanish(): void;
}
