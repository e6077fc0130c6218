/* SPDX-License-Identifier: Apache-2.0 */

/*
 * The handshake and receipts of docs/reference/protocol.md, for Spin. docs/design/reliability.md
 * says what it leaves out. test_model.py sets these:
 *
 *   HELLOS, SESSIONS   messages 1 that the device sends, and messages 2 that the subscriber makes
 *   SAMPLES, RESTARTS  samples taken, and restarts of the device; the subscriber's are unlimited
 *   SEALED             1: samples travel sealed. 0: only signed, so they outlive any session.
 *   FLAW_...           breaks one rule
 *
 * The network is the set of all frames ever sent. It delivers any of them at any time, as often as
 * it likes, or never. So a resend adds nothing, and a frame is sent as soon as it may be. Keys are
 * perfect: a frame opens only under its own session.
 */

/* The calm at the end may need one handshake beyond the bounds. Index 0 stands for no session. */
#define SLOTS  (SESSIONS + 2)
#define BIT(i) (1 << (i))

/* The network. Messages 1 and 2 are numbered from 1, and a session has its message 2's number. */
byte hellos, sessions;
byte answers[SLOTS];  /* message 2: the message 1 that it answers */
byte highest[SLOTS];  /* message 2: highest_boot */
byte probes[SLOTS];   /* the boot that the session's probes announce */
bool replies[SLOTS];
byte uplinks[SLOTS];  /* a bit for each sample */
byte receipts[SLOTS]; /* likewise; a receipt holds only that sample's boot and count */

/* Samples, numbered in the order taken. */
byte taken, boot_of[SAMPLES], count_of[SAMPLES];

/* What the checks remember. */
byte ever_sent, ever_installed, ever_confirmed;

/* Each holds its condition just before it is asserted, so that a failure has a name. */
hidden byte device_agrees, subscriber_agrees, session_is_newest, session_is_fresh;
hidden byte freed_is_committed, number_is_unique;

bool calm;
hidden byte i, j;

#include "device.pml"
#include "subscriber.pml"

active [SESSIONS] proctype Handshakes() provided (!calm)
{
#define S (_pid + 1)
end:	do
	:: d_step { S <= sessions && awaits(S) -> take_message_2(S) }
	:: d_step { probes[S] && knows(S) -> take_probe(S, false) }
	:: d_step { probes[S] && knows(S) -> take_probe(S, true) }
	:: d_step { replies[S] && session == S -> take_reply() }
	/* By age, or to make room for newer handshakes. */
	:: d_step { knows(S) -> forget(S) }
	od
}

active [HELLOS] proctype Hellos() provided (!calm)
{
#define H (_pid - SESSIONS + 1)
end:	do
	:: d_step { H <= hellos && sessions < SESSIONS -> take_message_1(H) }
	od
}

active [SESSIONS * SAMPLES] proctype Samples() provided (!calm)
{
#define T ((_pid - SESSIONS - HELLOS) / SAMPLES + 1)
#define N ((_pid - SESSIONS - HELLOS) % SAMPLES)
#define ARRIVES (SEALED -> (uplinks[T] & BIT(N)) && knows(T) : T == 1 && (uplinks[0] & BIT(N)))
end:	do
	:: d_step { ARRIVES -> take_sample(T, N, false) }
	:: d_step { ARRIVES -> take_sample(T, N, true) }
	:: d_step { (receipts[T] & BIT(N)) && session == T -> take_receipt(N) }
	od
}

/* Any timer may run out at any time. */
active proctype Ends() provided (!calm)
{
end:	do
	:: d_step { may_shake && hellos < HELLOS -> send_message_1() }
	:: d_step { phase != NONE -> end_session() }
	:: d_step { boot != 0 && taken < SAMPLES -> submit() }
	:: d_step { restarts < RESTARTS -> saved_tail = tail; restart_device() }
	:: d_step { restarts < RESTARTS -> restart_device() }
	:: d_step { restarts < RESTARTS -> erase_state() }
	:: d_step { restarts < RESTARTS -> saved_tail = taken; erase_state() }
	:: d_step { restart_subscriber() }
	od
}

/*
 * No deadlock. From any state, the faults stop and all that is on its way is lost. The device then
 * follows its timers over a perfect network, and must come to a shared session and an empty outbox.
 * If it does not, this process blocks, and Spin reports an invalid end state.
 */
active proctype Calm()
{
	byte round, unanswered, n;

	d_step {
		calm = true;
		for (round : 1 .. 5) {
			if
			:: phase == NONE && may_shake ->
				send_message_1();
				take_message_1(hello);
				take_message_2(sessions)
			:: phase != NONE && gives_up(unanswered) ->
				end_session();
				unanswered = 0
			:: phase != NONE && !gives_up(unanswered) ->
				unanswered++;
				replies[session] = false;
				if :: knows(session) -> take_probe(session, false) :: else fi;
				if :: replies[session] -> unanswered = 0; take_reply() :: else fi
			:: else
			fi
		}
		for (n : 0 .. SAMPLES - 1) {
			if
			:: phase == LIVE && knows(session) && n >= tail && n < taken ->
				receipts[session] = 0;
				take_sample(session, n, false);
				if :: receipts[session] -> take_receipt(n) :: else fi
			:: else
			fi
		}
		skip
	}
	phase == LIVE && live == session && tail == taken
}
