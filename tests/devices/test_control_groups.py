"""The memory limit of a container, on made-up trees in the shape that Linux documents."""

import pytest

from tests.devices.hardware import write_tree
from tfmagic.probe.memory.headroom import cgroup_headroom

V1 = ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file")
V2 = ("memory.max", "memory.current", "inactive_file")
USUAL = "/ /sys/fs/cgroup ro - cgroup2 cgroup rw"
COLAB = "0::/../../jupyter-children"
LAYOUTS = {
    "Colab": (
        COLAB,
        [USUAL, "/../.. /var/colab/cgroup rw - cgroup2 none rw"],
        "var/colab/cgroup/jupyter-children",
        V2,
    ),
    "only its own group is mounted": (
        COLAB,
        [USUAL, "/../../jupyter-children /own rw - cgroup2 none rw"],
        "own",
        V2,
    ),
    "a limit further up": (
        "0::/jobs/mine",
        [r"/ /my\040groups rw shared:9 - cgroup2 none rw"],
        "my groups/jobs",
        V2,
    ),
    "version 1 in Docker": (
        "5:cpu:/other\n4:blkio,memory:/docker/1f\n0::/",
        [
            "/ /sys/fs/cgroup rw - cgroup cgroup rw,cpu",
            "/docker/1f /limits ro master:3 - cgroup cgroup rw,blkio,memory",
        ],
        "limits",
        V1,
    ),
}


def group(folder, names, limit):
    limit_file, usage_file, cache_key = names
    return {
        f"{folder}/{limit_file}": str(limit),
        f"{folder}/{usage_file}": "900",
        f"{folder}/memory.stat": f"anon 5\n{cache_key} 300",
    }


@pytest.mark.parametrize(("membership", "mounts", "folder", "names"), LAYOUTS.values(), ids=LAYOUTS)
def test_the_group_is_found_where_it_is_mounted(tmp_path, membership, mounts, folder, names):
    table = "\n".join(f"31 25 0:27 {each}" for each in ["/ / rw - overlay overlay rw", *mounts])
    about = {"proc/self/cgroup": membership, "proc/self/mountinfo": table}
    write_tree(tmp_path, about | group(folder, names, 1000) | group("sys/fs/cgroup", names, 950))

    assert list(cgroup_headroom(tmp_path)) == [400]


def test_a_system_without_control_groups_has_no_limit(tmp_path):
    assert list(cgroup_headroom(tmp_path)) == []
