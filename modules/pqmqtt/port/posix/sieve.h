/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Stands between libmosquitto and its socket, and drops each packet that is too large. libmosquitto
 * would hold it whole, and MQTT 3.1.1 lets a broker send 256 MB.
 */

#ifndef PQMQTT_POSIX_SIEVE_H_
#define PQMQTT_POSIX_SIEVE_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The largest downlink, its topic and more. */
#define SIEVE_PACKET_MAX 16384
/* A type, and a length of up to four bytes. */
#define SIEVE_HEADER_MAX 5

struct sieve {
	/* The connection, and our end of the pair whose other end libmosquitto has. */
	int broker;
	int library;
	/* Something has answered at the broker's address, if only by closing. */
	bool reached;
	bool ended;
	/* Packets dropped since the caller last cleared this. */
	unsigned int dropped;
	/* The packet that is coming: its header so far, or else what is left of its body. */
	uint8_t header[SIEVE_HEADER_MAX];
	size_t header_len;
	size_t left;
	bool dropping;
	size_t up_len;
	/* A whole frame leaves in one write. */
	uint8_t up[2 * SIEVE_PACKET_MAX];
};

/* Takes over the connection at `socket`, whose number stays libmosquitto's. */
bool sieve_open(struct sieve *sieve, int socket);
void sieve_close(struct sieve *sieve);

/* Passes on what libmosquitto has written. `up_len` is not 0 if the broker has yet to take some. */
void sieve_send(struct sieve *sieve);

/* Passes on some of the broker's bytes, or its end. libmosquitto must have read all before them. */
void sieve_receive(struct sieve *sieve);

#endif /* PQMQTT_POSIX_SIEVE_H_ */
