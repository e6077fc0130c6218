/* SPDX-License-Identifier: Apache-2.0 */

/* The device: contact.c, downlink.c, sender.c and publisher.c of modules/pqmqtt/src. */

/* 1024 in the code. With the least, safety is shown not to rest on it. */
#define BOOT_MARGIN 1

mtype = { NONE, CONFIRMING, LIVE };

/* In RAM. The outbox holds the samples from `tail` to `taken`, each a flight of its own. */
mtype phase = NONE;
byte hello, session, claimed, announced, count, tail, covered;

/* In flash. */
byte boot, saved_tail;

byte restarts;

#ifdef FLAW_NO_SECOND_MESSAGE_1
#define may_shake (phase != CONFIRMING && hello == 0)
#else
#define may_shake (phase != CONFIRMING)
#endif

#ifdef FLAW_PROBES_FOR_EVER
#define gives_up(unanswered) false
#else
#define gives_up(unanswered) (unanswered >= 2)
#endif

#define awaits(s) (hello != 0 && answers[s] == hello)

#ifdef FLAW_RECEIPT_IGNORES_BOOT
#define names(a, b) (count_of[a] == count_of[b])
#else
#define names(a, b) (count_of[a] == count_of[b] && boot_of[a] == boot_of[b])
#endif

inline send_message_1()
{
	hellos++;
	hello = hellos;
#ifdef FLAW_BLANK_DEVICE_REPEATS_MESSAGE_1
	hello = (boot == 0 -> 1 : hello)
#endif
}

inline send_samples()
{
	for (i : tail .. taken - 1) {
		for (j : 0 .. taken - 1) {
			number_is_unique = i == j || !(ever_sent & BIT(j)) ||
				boot_of[i] != boot_of[j] || count_of[i] != count_of[j];
			assert(number_is_unique)
		}
		ever_sent = ever_sent | BIT(i);
		uplinks[SEALED * session] = uplinks[SEALED * session] | BIT(i)
	}
	skip
}

inline submit()
{
	boot_of[taken] = boot;
	count_of[taken] = count;
	taken++;
	count++;
	if :: phase == LIVE -> send_samples() :: else fi
}

/* Raises `number` to the highest boot that waits in the outbox. */
inline pass_outbox(number)
{
	for (i : tail .. taken - 1) {
		number = (boot_of[i] > number -> boot_of[i] : number)
	}
	skip
}

inline take_reply()
{
	subscriber_agrees = (ever_confirmed & BIT(session)) != 0;
	assert(subscriber_agrees);
	if
	:: phase == CONFIRMING ->
		if :: claimed != boot -> boot = claimed; count = 0 :: else fi;
		phase = LIVE;
		send_samples()
	:: else
	fi
}

inline take_message_2(s)
{
	/* Its counters start at 0, so a session that is installed twice repeats a nonce. */
	session_is_fresh = (ever_installed & BIT(s)) == 0;
	assert(session_is_fresh);
	ever_installed = ever_installed | BIT(s);

	if
	:: boot > highest[s] || (boot != 0 && boot == highest[s] && boot == announced) ->
		claimed = boot
	:: else ->
		claimed = highest[s];
#ifndef FLAW_BOOT_IGNORES_OUTBOX
		pass_outbox(claimed);
#endif
		claimed = claimed + BOOT_MARGIN
	fi;
	hello = 0;
	session = s;
	phase = CONFIRMING;
	probes[s] = claimed;
	announced = claimed;
#ifdef FLAW_SAMPLES_BEFORE_REPLY
	take_reply()
#endif
}

/* Only the oldest flight lands. */
inline take_receipt(named)
{
	for (i : tail .. taken - 1) {
		if
		:: (ever_sent & BIT(i)) && names(i, named) -> covered = covered | BIT(i)
		:: else
		fi
	}
	do
	:: covered & BIT(tail) ->
		freed_is_committed = (committed & BIT(tail)) != 0;
		assert(freed_is_committed);
		covered = covered & ~BIT(tail);
		tail++
	:: else -> break
	od;
	skip
}

/* A message 1 that is out stays good. */
inline end_session()
{
	phase = NONE;
	session = 0;
	claimed = 0
}

/* What was freed since the last checkpoint is in the outbox again. */
inline restart_device()
{
	restarts++;
	end_session();
	hello = 0;
	announced = 0;
	count = 0;
	covered = 0;
	tail = saved_tail;
	if :: boot != 0 -> pass_outbox(boot); boot++ :: else fi
}

inline erase_state()
{
	boot = 0;
	restart_device()
}
