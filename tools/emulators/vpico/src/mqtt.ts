/** Finds the packets in one direction of an MQTT 3.1.1 connection. It only watches. */

export const enum Type {
  Connect = 1,
  ConnAck,
  Publish,
  PubAck,
  PubRec,
  PubRel,
  PubComp,
  Subscribe,
  SubAck,
  Unsubscribe,
  UnsubAck,
  PingReq,
  PingResp,
}

export interface Packet {
  type: Type;
  qos: number;
  retained: boolean;
  /** With the fixed header. */
  size: number;
  body: Buffer;
  firstByteTime: number;
  lastByteTime: number;
}

export class PacketReader {
  private bytes: number[] = [];
  private headerSize = 0;
  private bodySize = 0;
  private firstByteTime = 0;

  /** Returns the packet that this byte completes, if any. */
  push(byte: number, time: number): Packet | undefined {
    const size = this.bytes.push(byte);
    if (size === 1) {
      this.firstByteTime = time;
      this.headerSize = this.bodySize = 0;
    } else if (!this.headerSize) {
      this.bodySize += (byte & 0x7f) * 128 ** (size - 2);
      if (byte < 0x80) this.headerSize = size;
    }
    if (!this.headerSize || size < this.headerSize + this.bodySize) return undefined;
    const whole = Buffer.from(this.bytes);
    this.bytes = [];
    return {
      type: whole[0] >> 4,
      qos: (whole[0] >> 1) & 3,
      retained: (whole[0] & 1) === 1,
      size,
      body: whole.subarray(this.headerSize),
      firstByteTime: this.firstByteTime,
      lastByteTime: time,
    };
  }
}

export function splitPublish({ body, qos }: Packet): { topic: string; payload: Buffer } {
  const topicEnd = 2 + (body.length >= 2 ? body.readUInt16BE(0) : 0);
  return {
    topic: body.toString('utf8', 2, topicEnd),
    payload: body.subarray(topicEnd + (qos && 2)),
  };
}

/** What comes back for a client's packet. A publish may draw another, unless it is a status. */
export function repliesTo({ type, qos, retained }: Packet): Type[] {
  if (type === Type.Publish) {
    return [...(retained ? [] : [Type.Publish]), ...(qos ? [Type.Publish + qos] : [])];
  }
  const requests = [Type.Connect, Type.PubRel, Type.Subscribe, Type.Unsubscribe, Type.PingReq];
  return requests.includes(type) ? [type + 1] : [];
}
