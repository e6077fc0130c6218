/* SPDX-License-Identifier: Apache-2.0 */

/* The subscriber: _protocol/{session_table,receiver}.py and _subscriber/service.py. */

/* In RAM: a bit for each pending session, the live one, and the one that it replaced. */
byte pending, live, replaced;

/* In the database. */
byte committed, highest_boot;

#define knows(s) ((pending & BIT(s)) || live == s || replaced == s)

inline forget(s)
{
	pending = pending & ~BIT(s);
	live = (live == s -> 0 : live);
	replaced = (replaced == s -> 0 : replaced)
}

inline restart_subscriber()
{
	pending = 0;
	live = 0;
	replaced = 0
}

/* Any authentic frame of a pending session makes it live. */
inline confirm(s)
{
	if
	:: pending & BIT(s) ->
		device_agrees = (ever_installed & BIT(s)) != 0;
		assert(device_agrees);
		/* The device installs sessions in the order in which they were made. */
		session_is_newest = ever_confirmed < BIT(s);
		assert(session_is_newest);
		ever_confirmed = ever_confirmed | BIT(s);
#ifdef FLAW_OLDER_HANDSHAKES_STAY
		pending = pending & ~BIT(s);
#else
		pending = pending & ~(BIT(s + 1) - 1);
#endif
		replaced = live;
		live = s
	:: else
	fi
}

/* A repeat gets the cached reply, which the network has already. */
inline take_message_1(h)
{
	for (i : 1 .. sessions) {
		if :: answers[i] == h && ((pending & BIT(i)) || live == i) -> break :: else fi
	}
	if
	:: i > sessions ->
		sessions++;
		answers[sessions] = h;
		highest[sessions] = highest_boot;
		pending = pending | BIT(sessions);
#ifdef FLAW_MESSAGE_1_CONFIRMS
		confirm(sessions)
#endif
	:: else
	fi
}

inline commit_boot(number)
{
	highest_boot = (number > highest_boot -> number : highest_boot)
}

/* With `crash`, the subscriber dies between taking the frame and committing it. */
inline take_probe(s, crash)
{
	confirm(s);
#ifdef FLAW_REPLY_BEFORE_COMMIT
	replies[s] = replies[s] || live == s;
#endif
	if
	:: crash -> restart_subscriber()
	:: else ->
		commit_boot(probes[s]);
		replies[s] = replies[s] || live == s
	fi
}

inline send_receipt(n)
{
	if :: live != 0 -> receipts[live] = receipts[live] | BIT(n) :: else fi
}

inline take_sample(s, n, crash)
{
	if :: SEALED -> confirm(s) :: else fi;
#ifdef FLAW_RECEIPT_BEFORE_COMMIT
	send_receipt(n);
#endif
	if
	:: crash -> restart_subscriber()
	:: else ->
		committed = committed | BIT(n);
		commit_boot(boot_of[n]);
		send_receipt(n)
	fi
}
