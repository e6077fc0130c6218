/* SPDX-License-Identifier: Apache-2.0 */

/**
 * @file The publisher: samples and downlink frames go in, uplink frames come out.
 *
 * This is the interface for ports. It does no I/O and takes no heap, and one thread makes every
 * call. A port's loop hands over what has happened (submit, receive, link, sent), calls
 * pqmqtt_publisher_next() while it has a free buffer and frames come, then
 * pqmqtt_publisher_idle() while that finds work, and sleeps until pqmqtt_publisher_deadline().
 *
 * It may lose, repeat or reorder any frame: a sample stays in flash until a receipt names it.
 */

#ifndef PQMQTT_PUBLISHER_H_
#define PQMQTT_PUBLISHER_H_

#include <pqmqtt/platform.h>
#include <pqmqtt/provision.h>

#define PQMQTT_UPLINK_MAX 16384
#define PQMQTT_NEVER      UINT64_MAX
#define PQMQTT_UNKNOWN_US UINT32_MAX

/** Frames that may await a receipt at once. */
#define PQMQTT_FLIGHTS 4

/** The smallest buffers for frames. A larger uplink buffer drains a backlog faster. */
#define PQMQTT_UPLINK_MIN(mldsa)   (PQC_MLDSA_SIG_BYTES(mldsa) + 1024U)
#define PQMQTT_DOWNLINK_MIN(mlkem) (2U * PQC_MLKEM_CT_BYTES(mlkem) + 75U)

/** A way to sign. Only the one that a program names is linked. */
struct pqmqtt_signing;

/** From the packed key: the least RAM, and the only way with the pqclean backend. */
extern const struct pqmqtt_signing pqmqtt_sign_packed;
#define PQMQTT_SIGN_PACKED_BYTES(mldsa) PQC_MLDSA_SK_BYTES(mldsa)

/** From the expanded key. */
extern const struct pqmqtt_signing pqmqtt_sign_cached;
#define PQMQTT_SIGN_CACHED_BYTES(mldsa) PQC_MLDSA_CACHE_BYTES(mldsa)

/** Likewise, with the platform's `helper` on a second core. */
extern const struct pqmqtt_signing pqmqtt_sign_dual;
#define PQMQTT_SIGN_DUAL_BYTES(mldsa) (PQC_MLDSA_CACHE_BYTES(mldsa) + PQC_MLDSA_SIG_BYTES(mldsa))

/** From commitments made while idle. Experimental: read docs/design/cryptography.md first. */
extern const struct pqmqtt_signing pqmqtt_sign_online;
#define PQMQTT_SIGN_ONLINE_BYTES(mldsa, commitments)                                               \
	(PQC_MLDSA_CACHE_BYTES(mldsa) + (commitments)*PQC_MLDSA_COMMITMENT_BYTES(mldsa))

/** The memory of a publisher. @p signing_bytes is one of the four above. */
#define PQMQTT_MEMORY_BYTES(mlkem, signing_bytes)                                                  \
	(PQMQTT_CORE_BYTES + PQMQTT_KEYS_BYTES(mlkem, signing_bytes))

/** With PQMQTT_TINY, one buffer of this size serves as the scratch and for frames both ways. */
#define PQMQTT_TINY_BUFFER_BYTES 512U

/** Scratch for init alone; the frame buffers will do. */
#define PQMQTT_SCRATCH_BYTES(mldsa) (PQC_MLDSA_PK_BYTES(mldsa) + PQC_MLDSA_SK_BYTES(mldsa))

struct pqmqtt_publisher;
struct pqmqtt_management;
struct pqmqtt_updating;
struct pqmqtt_firmware;

/** Everything that it points to must outlive the publisher, the scratch aside. */
struct pqmqtt_config {
	const struct pqmqtt_provision *provision;
	const struct pqmqtt_platform *platform;
	const struct pqmqtt_signing *signing;
	/** Aligned to 8 bytes. */
	void *memory;
	size_t memory_size;
	uint8_t *scratch;
	size_t scratch_size;
	/** The size of each buffer given to pqmqtt_publisher_next(). */
	size_t uplink_size;
	/**
	 * Optional: see pqmqtt/management.h. The provision and its image are then copied, and need
	 * last only for init, apart from the scratch.
	 */
	const struct pqmqtt_management *management;
	/** Aligned to 8 bytes. */
	void *management_memory;
	size_t management_size;
	/** Optional, with the management: see pqmqtt/update.h. */
	const struct pqmqtt_updating *updating;
	const struct pqmqtt_firmware *firmware;
};

/** The time that a frame spent in each stage. */
struct pqmqtt_stages {
	/** From when its first sample was due, or PQMQTT_UNKNOWN_US for a backlog. */
	uint32_t queue_us;
	uint32_t sign_us;
	uint32_t seal_us;
	uint32_t send_us;
};

/** A frame for the `up` topic. */
struct pqmqtt_outgoing {
	size_t len;
	uint8_t qos;
	/** It holds this many samples, from (boot, count) on. If 0, the rest means nothing. */
	uint16_t samples;
	uint32_t boot;
	uint32_t count;
	uint8_t mode;
	uint8_t attempts;
	struct pqmqtt_stages stages;
	/** The uptime at which it was ready. */
	uint64_t ready_us;
};

enum pqmqtt_event_type {
	/** A session is confirmed, and samples can be submitted and sent. */
	PQMQTT_EVENT_SESSION,
	/** A handshake got no answer, or a session stopped answering. It will try again. */
	PQMQTT_EVENT_NO_ANSWER,
	/** A receipt freed `samples` samples, from (boot, count) on. */
	PQMQTT_EVENT_DELIVERED,
	/** A full outbox dropped `samples` samples. */
	PQMQTT_EVENT_OVERFLOW,
	/** A write or an erase failed its read-back. */
	PQMQTT_EVENT_FLASH_ERROR,
	/** The noise source failed its health tests; the stored random state carries on. */
	PQMQTT_EVENT_NOISE_FAILED,
	/** What pqmqtt_publisher_provision() points to has changed. */
	PQMQTT_EVENT_SETTINGS,
	/**
	 * The network settings have changed, and the link now counts as down. Drop the connection,
	 * and report the link up only once it has been made with them.
	 */
	PQMQTT_EVENT_NETWORK,
	/** Large frames get no receipt, though the subscriber answers. Smaller ones are tried. */
	PQMQTT_EVENT_FRAMES_SHRUNK,
	/** Nor does the frame of the one sample (boot, count). It is tried again; the rest wait. */
	PQMQTT_EVENT_TOO_LARGE,
	/** Message 2 gave `boot` as the highest, which leaves too few. There is no session. */
	PQMQTT_EVENT_BOOTS_USED_UP,
	/** Message 2 gave `count` as the command counter, which leaves too few. Samples still go.
	 */
	PQMQTT_EVENT_COMMANDS_USED_UP,
	/** The update to version `boot` is in phase `count`, with the fault `samples`. */
	PQMQTT_EVENT_UPDATE,
};

struct pqmqtt_event {
	enum pqmqtt_event_type type;
	uint32_t boot;
	uint32_t count;
	uint32_t samples;
};

struct pqmqtt_status {
	/** 0 until a blank device's first session. */
	uint32_t boot;
	/** The next sample's. */
	uint32_t count;
	/** Samples in flash that no receipt has freed. */
	uint32_t backlog;
	/** These count from init. */
	uint32_t delivered;
	uint32_t overflowed;
	uint32_t refused;
	uint32_t downlinks_dropped;
	uint32_t flash_errors;
	uint32_t noise_failures;
	uint32_t sessions;
	uint32_t reconnects;
	/** A session is confirmed. */
	bool session;
	/** No sample, gap or timing report is waiting. */
	bool drained;
};

/**
 * Opens the state and the outbox, starts a new boot, and expands the keys. Takes tens of
 * milliseconds on a Cortex-M0+, and more to scan a backlog. The link starts down.
 *
 * @retval -EINVAL A size, an alignment or a flash geometry is not allowed.
 * @retval -ENOMEM The memory, scratch or uplink buffer is too small for the provisioned algorithms.
 * @retval -ENOSYS The provisioned algorithms, the way to sign or making keys are not built in.
 * @retval -EILSEQ The site's ML-KEM key is not valid.
 * @retval -ENOTSUP The flash holds a newer format or another geometry. It is left untouched.
 * @retval -EPERM The outbox holds samples of another name or site. They are left untouched.
 * @retval -ENODATA The noise fails its health tests, and the state is blank or keys are needed.
 * @retval -EIO The state cannot be read or replaced.
 * @retval -EOVERFLOW The boot numbers are used up.
 */
PQC_MUST_CHECK int pqmqtt_publisher_init(struct pqmqtt_publisher **publisher,
					 const struct pqmqtt_config *config);

/** The name, keys and settings in force. The pointer stays valid until close. */
const struct pqmqtt_provision *pqmqtt_publisher_provision(const struct pqmqtt_publisher *publisher);

/** One line with the cause and the remedy, for an error of init or submit. */
const char *pqmqtt_publisher_strerror(int error);

/** Likewise for an event from PQMQTT_EVENT_FRAMES_SHRUNK on. NULL for the earlier ones. */
const char *pqmqtt_event_text(enum pqmqtt_event_type type);

/**
 * For a host with a clock of its own: the Unix time is now @p unix_us. Samples are stamped by it
 * until the subscriber's time is known. A time before 1979 is taken for no clock, and ignored.
 */
void pqmqtt_publisher_set_time(struct pqmqtt_publisher *publisher, uint64_t unix_us);

/**
 * Numbers a sample and writes it to flash. Once this returns 0, it will be delivered or reported.
 *
 * @param due_us The uptime at which it was due to be read.
 * @param readings TLVs, as pqmqtt/readings.h builds them.
 *
 * @retval -EAGAIN The device is blank, and waits for its first session.
 * @retval -EBADMSG The readings are malformed.
 * @retval -EMSGSIZE They are over PQMQTT_READINGS_MAX, or do not fit a flash sector.
 * @retval -ENOSPC The outbox is full, and set to refuse.
 * @retval -EIO The flash failed.
 */
PQC_MUST_CHECK int pqmqtt_publisher_submit(struct pqmqtt_publisher *publisher, uint64_t due_us,
					   const uint8_t *readings, size_t len);

/** Sends what waits for a batch to fill, and the timing reports, without waiting longer. */
void pqmqtt_publisher_flush(struct pqmqtt_publisher *publisher);

/** Up: connected to the broker, and subscribed to `down`. A session outlives the link. */
void pqmqtt_publisher_link(struct pqmqtt_publisher *publisher, bool up);

/**
 * Takes a message from the `down` topic, and overwrites it. For one that was too large to keep,
 * pass NULL and 0. Returns 0, or a negative errno for one that was counted and dropped.
 *
 * With PQMQTT_TINY, @p frame is the empty buffer and @p len the message's length. The core reads
 * as much as it wants with `receive_part`, and the port skips the rest.
 *
 * @param arrived_us The uptime at which its last byte came.
 */
int pqmqtt_publisher_receive(struct pqmqtt_publisher *publisher, uint8_t *frame, size_t len,
			     uint64_t arrived_us);

/**
 * Builds the next frame in @p buffer, which can take as long as a signature.
 * Returns 1 for a frame, 0 for none now, or a negative errno, after which it tries again later.
 * With PQMQTT_TINY, a message 1 leaves by `send_part` instead, and counts as none.
 */
PQC_MUST_CHECK int pqmqtt_publisher_next(struct pqmqtt_publisher *publisher, uint8_t *buffer,
					 struct pqmqtt_outgoing *outgoing);

/** Says when a frame's last byte was handed over, and fills in its `stages.send_us`. */
void pqmqtt_publisher_sent(struct pqmqtt_publisher *publisher, struct pqmqtt_outgoing *outgoing,
			   uint64_t sent_us);

/** Does one piece of other work: an erase, a checkpoint, a commitment, a roll-back. False: none. */
bool pqmqtt_publisher_idle(struct pqmqtt_publisher *publisher);

/** The uptime by which to call next again, or PQMQTT_NEVER. It is past while a frame is due. */
uint64_t pqmqtt_publisher_deadline(const struct pqmqtt_publisher *publisher);

void pqmqtt_publisher_status(const struct pqmqtt_publisher *publisher,
			     struct pqmqtt_status *status);

/** Records what was delivered, and wipes the memory. Without it, a few samples are sent again. */
void pqmqtt_publisher_close(struct pqmqtt_publisher *publisher);

#endif /* PQMQTT_PUBLISHER_H_ */
