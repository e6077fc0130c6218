/** What the board reports. docs/guide/emulators.md lists the events and their fields. */

export type Fields = Record<string, string | number | boolean | object>;
export type Emit = (event: string, fields?: Fields) => void;
