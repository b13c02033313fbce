"""Congestion control from OpenSM's keys, read back with ibccquery."""

import re
import time
from signal import SIGHUP, SIGKILL

from .. import fabric
from ..files import write
from ..lab import Lab
from ..steps import add_standby, all_name, bring_up
from .registry import scenario

CONF = "/run/opensm.conf"
TABLE = [(index % 4, 100 * index) for index in range(100)]


def configure(lab: Lab, threshold: int, timer: int) -> None:
    write(CONF, f"""\
congestion_control TRUE
cc_sw_cong_setting_control_map 0x1f
cc_sw_cong_setting_victim_mask 0x0e
cc_sw_cong_setting_credit_mask 0x600000000
cc_sw_cong_setting_threshold {threshold}
cc_sw_cong_setting_packet_size 8
cc_sw_cong_setting_credit_starvation_threshold 5
cc_sw_cong_setting_credit_starvation_return_delay 2:300
cc_sw_cong_setting_marking_rate 10
cc_ca_cong_setting_port_control 1
cc_ca_cong_setting_control_map 0x8001
cc_ca_cong_setting_ccti_timer 0 {timer}
cc_ca_cong_setting_ccti_increase 0 1
cc_ca_cong_setting_trigger_threshold 15 4
cc_ca_cong_setting_ccti_min 15 3
cc_cct {','.join(f'{shift}:{multiplier}' for shift, multiplier in TABLE)}
""")
    lab.arguments = ["-F", CONF]


def query(lab: Lab, node: str, attribute: str, *more: str) -> dict[str, list[int]]:
    """Each field's values, in the order in which they are printed."""
    text = lab.tool(lab.h3, "ibccquery", attribute, str(fabric.state()[node]["lid"]), *more)
    fields: dict[str, list[int]] = {}
    for name, value in re.findall(r"(?m)^(\w+):\.+(\w+)$", text):
        fields.setdefault(name, []).append(int(value, 16 if "Mask" in name else 0))
    return fields


def check_switch(lab: Lab, name: str, node: str, threshold: int) -> None:
    shown = query(lab, node, "SwitchCongestionSetting")
    shown.pop("Control_Map", None)
    lab.check(f"{name}: {node} has its setting", shown == {
        "Victim_Mask": [0x0e], "Credit_Mask": [0x600000000], "Threshold": [threshold],
        "Packet_Size": [8], "CS_Threshold": [5], "CS_ReturnDelay": [2 << 14 | 300],
        "Marking_Rate": [10]}, shown)


def check_adapter(lab: Lab, name: str, node: str, timer: int) -> None:
    shown = query(lab, node, "CACongestionSetting")
    lab.check(f"{name}: {node} has its setting", shown == {
        "Port_Control": [1], "Control_Map": [0x8001], "SL": list(range(16)),
        "CCTI_Timer": [timer] + [0] * 15, "CCTI_Increase": [1] + [0] * 15,
        "Trigger_Threshold": [0] * 15 + [4], "CCTI_Min": [0] * 15 + [3]}, shown)
    shown = query(lab, node, "CongestionControlTable")
    lab.check(f"{name}: {node} has the table", shown.get("CCTI_Limit") == [len(TABLE) - 1] and list(
        zip(shown["CCT_Shift"], shown["CCT_Multiplier"]))[:len(TABLE)] == TABLE, shown)


def check_all(lab: Lab, name: str, threshold: int, timer: int) -> None:
    time.sleep(3)
    for node in "leaf1", "spine2":
        check_switch(lab, name, node, threshold)
    for node in "h1", "h6":
        check_adapter(lab, name, node, timer)


@scenario()
def congestion_control(lab: Lab) -> None:
    """The other manager writes first, so that with OpenSM the same checks judge it too."""
    configure(lab, 15, 150)
    first = bring_up(lab, other=True)
    check_all(lab, "bring-up", 15, 150)

    successor = add_standby(lab, other=False)
    before = fabric.state()
    first.stop(SIGKILL)
    lab.wait("the standby takes over", lambda: all_name(lab.h2, lab.hosts), 90)
    check_all(lab, "takeover", 15, 150)
    lab.check("the takeover writes no setting", "congestion_sets" not in fabric.tallies(before))

    configure(lab, 7, 75)
    successor.signal(SIGHUP)
    check_all(lab, "reload", 7, 75)

    fabric.control("remove h6")
    fabric.control("add h6")
    lab.h6.take_interface()
    lab.wait("the adapter returns", fabric.all_active, 30)
    check_all(lab, "reset", 7, 75)
