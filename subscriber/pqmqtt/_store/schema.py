"""The schema, in SQLite's types. Step n takes version n to n + 1; a released one never changes."""

from pqmqtt._store import holes
from pqmqtt._store.database import Dialect, Layout, Only

_POSTGRESQL = Dialect.POSTGRESQL

_MIGRATIONS: list[list[str | Only]] = [
    [
        """CREATE TABLE devices (
            id INTEGER PRIMARY KEY,
            name TEXT NOT NULL UNIQUE,
            modes INTEGER NOT NULL,
            hybrid INTEGER NOT NULL,
            revision INTEGER NOT NULL,
            enrolled_us INTEGER NOT NULL,
            revoked_us INTEGER,
            highest_boot INTEGER NOT NULL DEFAULT 0,
            command_counter INTEGER NOT NULL DEFAULT 0,
            last_seen_us INTEGER,
            last_mode INTEGER,
            health TEXT,
            status BLOB,
            site_key_id INTEGER,
            site_kem BLOB
        )""",
        "CREATE INDEX devices_by_revision ON devices (revision)",
        """CREATE TABLE keys (
            device INTEGER NOT NULL REFERENCES devices,
            purpose TEXT NOT NULL CHECK (purpose IN ('sign', 'kem')),
            key_id INTEGER NOT NULL,
            algorithm TEXT NOT NULL,
            enrolled_us INTEGER NOT NULL,
            retired_us INTEGER,
            revoked_us INTEGER,
            public_key BLOB NOT NULL,
            PRIMARY KEY (device, purpose, key_id)
        )""",
        """CREATE TABLE rotations (
            device INTEGER NOT NULL REFERENCES devices,
            key_id INTEGER NOT NULL,
            by_old BLOB NOT NULL,
            by_new BLOB NOT NULL,
            PRIMARY KEY (device, key_id)
        )""",
        """CREATE TABLE commands (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            device INTEGER NOT NULL REFERENCES devices,
            operation INTEGER NOT NULL,
            summary TEXT NOT NULL,
            state TEXT NOT NULL,
            counter INTEGER,
            queued_us INTEGER NOT NULL,
            finished_us INTEGER,
            locked BLOB
        )""",
        "CREATE INDEX commands_by_device ON commands (device, finished_us)",
        """CREATE TABLE evidence (
            id INTEGER PRIMARY KEY,
            device INTEGER NOT NULL REFERENCES devices,
            key_id INTEGER NOT NULL,
            received_us INTEGER NOT NULL,
            frame BLOB NOT NULL
        )""",
        """CREATE TABLE samples (
            device INTEGER NOT NULL REFERENCES devices,
            boot INTEGER NOT NULL,
            count INTEGER NOT NULL,
            time_us INTEGER NOT NULL,
            received_us INTEGER NOT NULL,
            mode INTEGER NOT NULL,
            evidence INTEGER REFERENCES evidence,
            data BLOB NOT NULL,
            PRIMARY KEY (device, boot, count)
        ) WITHOUT ROWID""",
        """CREATE TABLE conflicts (
            device INTEGER NOT NULL REFERENCES devices,
            boot INTEGER NOT NULL,
            count INTEGER NOT NULL,
            digest BLOB NOT NULL,
            received_us INTEGER NOT NULL,
            mode INTEGER NOT NULL,
            evidence INTEGER REFERENCES evidence,
            data BLOB NOT NULL,
            PRIMARY KEY (device, boot, count, digest)
        )""",
        """CREATE TABLE gaps (
            device INTEGER NOT NULL REFERENCES devices,
            first_boot INTEGER NOT NULL,
            first_count INTEGER NOT NULL,
            last_boot INTEGER NOT NULL,
            last_count INTEGER NOT NULL,
            dropped INTEGER NOT NULL,
            received_us INTEGER NOT NULL,
            PRIMARY KEY (device, first_boot, first_count)
        ) WITHOUT ROWID""",
    ],
    [
        "CREATE TABLE site (id TEXT NOT NULL)",
        # Exactly the samples that were stored and then pruned. No two ranges touch.
        """CREATE TABLE pruned (
            device INTEGER NOT NULL REFERENCES devices,
            boot INTEGER NOT NULL,
            last_count INTEGER NOT NULL,
            first_count INTEGER NOT NULL,
            PRIMARY KEY (device, boot, last_count)
        ) WITHOUT ROWID""",
        # Samples that are yet to be republished, and the newest value of each that was.
        """CREATE TABLE feed (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            device INTEGER NOT NULL,
            received_us INTEGER NOT NULL,
            signed INTEGER NOT NULL,
            data BLOB NOT NULL
        )""",
        """CREATE TABLE latest (
            device INTEGER NOT NULL REFERENCES devices,
            tag INTEGER NOT NULL,
            channel INTEGER NOT NULL,
            boot INTEGER NOT NULL,
            count INTEGER NOT NULL,
            time_us INTEGER NOT NULL,
            signed INTEGER NOT NULL,
            millionths INTEGER NOT NULL,
            PRIMARY KEY (device, tag, channel)
        ) WITHOUT ROWID""",
        Only(
            _POSTGRESQL,
            """CREATE TABLE subscribers (
                id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
                name TEXT NOT NULL,
                backend INTEGER NOT NULL,
                renewed TIMESTAMPTZ NOT NULL
            )""",
        ),
        Only(
            _POSTGRESQL,
            """CREATE TABLE leases (
                share INTEGER PRIMARY KEY,
                holder BIGINT REFERENCES subscribers ON DELETE SET NULL,
                state TEXT NOT NULL
            )""",
        ),
        # Each check is a query for every row inserted, or a scan for every frame pruned.
        *(
            Only(_POSTGRESQL, f"ALTER TABLE {table} DROP CONSTRAINT {table}_{column}_fkey")
            for table, column in [
                ("samples", "device"),
                ("samples", "evidence"),
                ("conflicts", "evidence"),
                ("evidence", "device"),
            ]
        ),
        # A signature does not compress.
        Only(_POSTGRESQL, "ALTER TABLE evidence ALTER frame SET STORAGE EXTERNAL"),
        # Room for a row's next version in its own page spares the indexes at every commit.
        Only(_POSTGRESQL, "ALTER TABLE devices SET (fillfactor = 50)"),
    ],
    [
        # When each boot's uptime was 0, by the subscriber's clock.
        """CREATE TABLE boots (
            device INTEGER NOT NULL REFERENCES devices,
            boot INTEGER NOT NULL,
            start_us INTEGER NOT NULL,
            PRIMARY KEY (device, boot)
        ) WITHOUT ROWID""",
        """CREATE TABLE holes (
            device INTEGER NOT NULL REFERENCES devices,
            boot INTEGER NOT NULL,
            last_count INTEGER NOT NULL,
            first_count INTEGER NOT NULL,
            received_us INTEGER NOT NULL,
            PRIMARY KEY (device, boot, last_count)
        ) WITHOUT ROWID""",
        holes.FIND,
        # When the owner last enrolled it, which voids every earlier voucher.
        "ALTER TABLE devices ADD COLUMN decided_us INTEGER NOT NULL DEFAULT 0",
        # Its commands up to this id order no further rotation.
        "ALTER TABLE devices ADD COLUMN orders_used INTEGER NOT NULL DEFAULT 0",
        # A restore that may have lost an order, until the device's keys next change.
        "ALTER TABLE devices ADD COLUMN restored_us INTEGER",
        # When two boards last used its keys at once.
        "ALTER TABLE devices ADD COLUMN cloned_us INTEGER",
        "ALTER TABLE rotations ADD COLUMN ordered INTEGER NOT NULL DEFAULT 0",
        # Earlier versions kept none of this, so it is inferred from the times.
        """UPDATE devices SET decided_us = coalesce(
            (SELECT max(k.enrolled_us) FROM keys k
                WHERE k.device = devices.id AND purpose = 'sign'
                AND key_id NOT IN (SELECT key_id FROM rotations WHERE device = devices.id)),
            enrolled_us)""",
        """UPDATE devices SET decided_us = coalesce(
            (SELECT max(retired_us) FROM keys WHERE device = devices.id), decided_us)
            WHERE id NOT IN (SELECT device FROM keys WHERE retired_us IS NULL)""",
        """UPDATE devices SET orders_used = (SELECT coalesce(max(c.id), 0) FROM commands c
            WHERE c.device = devices.id AND finished_us <= (
                SELECT max(coalesce(retired_us, k.enrolled_us)) FROM keys k
                WHERE k.device = devices.id))""",
        """UPDATE rotations SET ordered = 1 WHERE EXISTS (
            SELECT 1 FROM commands c JOIN keys a ON a.device = c.device
                JOIN keys b ON b.device = c.device
            WHERE c.device = rotations.device AND operation = 2 AND counter IS NOT NULL
                AND a.purpose = 'sign' AND a.key_id = rotations.key_id - 1
                AND b.purpose = 'sign' AND b.key_id = rotations.key_id
                AND queued_us BETWEEN a.enrolled_us AND b.enrolled_us)""",
    ],
    [
        "ALTER TABLE devices ADD COLUMN label TEXT",
        "ALTER TABLE devices ADD COLUMN location TEXT",
        # The time between its frames as it was provisioned. A status, if it sends one, is newer.
        "ALTER TABLE devices ADD COLUMN period_ms INTEGER",
        # When its last new sample arrived.
        "ALTER TABLE devices ADD COLUMN sampled_us INTEGER",
        """UPDATE devices SET sampled_us = coalesce(
            (SELECT received_us FROM samples s WHERE s.device = devices.id
                ORDER BY boot DESC, count DESC LIMIT 1),
            (SELECT last_seen_us FROM pruned p WHERE p.device = devices.id LIMIT 1))""",
        # `subject` is a limit as it bears on one reading, and empty for other alerts.
        """CREATE TABLE alerts (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            device INTEGER NOT NULL REFERENCES devices,
            alert TEXT NOT NULL,
            subject TEXT NOT NULL,
            began_us INTEGER NOT NULL,
            ended_us INTEGER,
            worst INTEGER,
            raised_us INTEGER NOT NULL,
            cleared_us INTEGER
        )""",
        "CREATE INDEX alerts_by_device ON alerts (device, cleared_us)",
        "CREATE INDEX open_alerts ON alerts (device) WHERE cleared_us IS NULL",
        # Those that go on at a device's newest sample, whether or not they have an alert yet.
        """CREATE TABLE excursions (
            device INTEGER NOT NULL REFERENCES devices,
            subject TEXT NOT NULL,
            began_us INTEGER NOT NULL,
            last_us INTEGER NOT NULL,
            worst INTEGER NOT NULL,
            PRIMARY KEY (device, subject)
        ) WITHOUT ROWID""",
        # Changes of alerts that `sink` has yet to be told.
        """CREATE TABLE notices (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            sink TEXT NOT NULL,
            alert INTEGER NOT NULL,
            cleared INTEGER NOT NULL
        )""",
        "CREATE INDEX notices_by_sink ON notices (sink, id)",
        # What one run of a subscriber received at one QoS in one minute, as JSON.
        """CREATE TABLE traffic (
            minute INTEGER NOT NULL,
            qos INTEGER NOT NULL,
            writer INTEGER NOT NULL,
            figures TEXT NOT NULL,
            PRIMARY KEY (minute, qos, writer)
        ) WITHOUT ROWID""",
    ],
    [
        "ALTER TABLE commands ADD COLUMN reply BLOB",
        # One for each `pqmqtt update`. The image goes when no device needs it.
        """CREATE TABLE rollouts (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            version INTEGER NOT NULL,
            board TEXT NOT NULL,
            size INTEGER NOT NULL,
            fingerprint BLOB NOT NULL,
            image BLOB
        )""",
        # A device has at most one that is unfinished.
        """CREATE TABLE updates (
            device INTEGER NOT NULL REFERENCES devices,
            rollout INTEGER NOT NULL REFERENCES rollouts,
            state TEXT NOT NULL,
            detail TEXT,
            command INTEGER,
            received INTEGER NOT NULL,
            finished_us INTEGER,
            PRIMARY KEY (device, rollout)
        ) WITHOUT ROWID""",
        "CREATE INDEX updates_by_rollout ON updates (rollout, state)",
    ],
]

LAYOUT = Layout(int.from_bytes(b"PQMQ"), _MIGRATIONS)
