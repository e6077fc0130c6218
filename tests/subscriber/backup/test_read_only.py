from tests.support import small_disk
from tests.support.device import sample


def test_a_site_on_a_read_only_file_system_is_backed_up_whole(cli, site, rig, tmp_path):
    """The sample is still in SQLite's log, as on a disk that failed under a subscriber."""
    rig.send(rig.connected(), "signed", sample(7))
    backup, restored = tmp_path / "site.zip", tmp_path / "restored"
    script = f"mount -o remount,ro $SITE/..; pq backup --site $SITE --output {backup}"
    small_disk.run_script(site, tmp_path, script)
    cli("restore", backup, "--site", restored)
    assert '"count": 7' in cli("export", "--site", restored)
