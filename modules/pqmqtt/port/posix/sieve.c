/* SPDX-License-Identifier: Apache-2.0 */

#include "sieve.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <pqcrypto/common.h>

/* Far less than an empty socket pair holds. */
#define READ_BYTES 32768

bool sieve_open(struct sieve *sieve, int socket)
{
	int pair[2] = {-1, -1};

	*sieve = (struct sieve){.broker = fcntl(socket, F_DUPFD_CLOEXEC, 0)};

	const bool ok =
		sieve->broker >= 0 &&
		socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) == 0 &&
		dup3(pair[0], socket, O_CLOEXEC) == socket;

	close(pair[0]);
	sieve->library = pair[1];
	return ok;
}

void sieve_close(struct sieve *sieve)
{
	close(sieve->broker);
	close(sieve->library);
	/* A CONNECT holds the password. */
	pqc_wipe(sieve, sizeof(*sieve));
	sieve->broker = -1;
	sieve->library = -1;
}

static void end(struct sieve *sieve)
{
	sieve->ended = true;
	(void)shutdown(sieve->library, SHUT_WR);
}

void sieve_send(struct sieve *sieve)
{
	while (true) {
		const ssize_t got = recv(sieve->library, &sieve->up[sieve->up_len],
					 sizeof(sieve->up) - sieve->up_len, 0);

		sieve->up_len += got > 0 ? (size_t)got : 0;
		if (sieve->up_len == 0) {
			return;
		}

		const ssize_t put = send(sieve->broker, sieve->up, sieve->up_len, MSG_NOSIGNAL);

		if (put < 0 && errno == EAGAIN) {
			return;
		}
		/* After a reset, the broker's last bytes may still be there to say why. */
		if (put < 0 && errno != EPIPE && errno != ECONNRESET) {
			end(sieve);
		}
		sieve->up_len = put < 0 ? 0 : sieve->up_len - (size_t)put;
		memmove(sieve->up, &sieve->up[put < 0 ? 0 : put], sieve->up_len);
	}
}

/* Takes a byte of a fixed header (MQTT 3.1.1, section 2.2), and says whether that is whole. */
static bool take_header(struct sieve *sieve, uint8_t byte)
{
	sieve->header[sieve->header_len++] = byte;
	if (sieve->header_len == 1 || (byte >= 0x80 && sieve->header_len < SIEVE_HEADER_MAX)) {
		return false;
	}
	for (size_t at = sieve->header_len - 1; at > 0; at--) {
		sieve->left = sieve->left << 7 | (sieve->header[at] & 0x7F);
	}
	sieve->dropping = sieve->left > SIEVE_PACKET_MAX;
	sieve->dropped += sieve->dropping;
	return true;
}

void sieve_receive(struct sieve *sieve)
{
	uint8_t in[READ_BYTES];
	uint8_t out[SIEVE_HEADER_MAX + READ_BYTES];
	const ssize_t got = sieve->ended ? 0 : recv(sieve->broker, in, sizeof(in), 0);
	size_t kept = 0;

	if (sieve->ended || (got < 0 && errno == EAGAIN)) {
		return;
	}
	sieve->reached |= got >= 0 || errno == ECONNRESET;
	for (size_t at = 0; got > 0 && at < (size_t)got;) {
		const uint8_t *part = &in[at];
		size_t len = sieve->left < (size_t)got - at ? sieve->left : (size_t)got - at;

		if (len > 0) {
			sieve->left -= len;
			at += len;
		} else if (take_header(sieve, in[at++])) {
			part = sieve->header;
			len = sieve->header_len;
			sieve->header_len = 0;
		}
		if (!sieve->dropping) {
			memcpy(&out[kept], part, len);
			kept += len;
		}
	}
	if (got <= 0 || send(sieve->library, out, kept, MSG_NOSIGNAL) != (ssize_t)kept) {
		end(sieve);
	}
}
