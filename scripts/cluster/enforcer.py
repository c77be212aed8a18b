"""Enforces NetworkPolicies with iptables, as a cluster's network plugin would.

Neither Debian nor conda-forge has such a plugin. This script is independent of Proofmark. It supports only
`matchLabels`, peers by `podSelector`, and TCP ports by number, and it ignores namespaces.
"""

import json
import subprocess
import time
from collections.abc import Iterator
from typing import Any

Object = dict[str, Any]
# For each direction: the key of its peers, and the flags for the selected pod and for the peer.
DIRECTIONS = {"Egress": ("to", "-s", "-d"), "Ingress": ("from", "-d", "-s")}


def addresses(pods: list[Object], selector: Object) -> list[str]:
    wanted = selector.get("matchLabels", {}).items()
    live = [pod for pod in pods if "podIP" in pod["status"] and pod["status"]["phase"] in ("Pending", "Running")]
    return [pod["status"]["podIP"] for pod in live if wanted <= pod["metadata"].get("labels", {}).items()]


def allowances(direction: str, policy: Object, pods: list[Object]) -> Iterator[str]:
    key, own_flag, peer_flag = DIRECTIONS[direction]
    for rule in policy.get(direction.lower(), []):
        peers = [f"{peer_flag} {it}" for peer in rule.get(key, []) for it in addresses(pods, peer["podSelector"])]
        ports = [f"-p tcp --dport {port['port']}" for port in rule.get("ports", [])] or [""]
        for own in addresses(pods, policy["podSelector"]):
            for peer in peers if key in rule else [""]:
                yield from (f"-A {direction} {own_flag} {own} {peer} {port} -j RETURN" for port in ports)


def rules(objects: list[Object]) -> Iterator[str]:
    pods = [it for it in objects if it["kind"] == "Pod"]
    for direction, (_, own_flag, _) in DIRECTIONS.items():
        policies = [it["spec"] for it in objects if direction in it["spec"].get("policyTypes", [])]
        yield f"-A {direction} -m conntrack --ctstate ESTABLISHED,RELATED -j RETURN"
        for policy in policies:
            yield from allowances(direction, policy, pods)
        for policy in policies:
            yield from (f"-A {direction} {own_flag} {it} -j DROP" for it in addresses(pods, policy["podSelector"]))


def install(lines: list[str]) -> None:
    table = ["*filter", *(f":{direction} -" for direction in DIRECTIONS), *lines, "COMMIT\n"]
    subprocess.run(["iptables-restore", "--noflush"], input="\n".join(table), text=True, check=True)


def enforce() -> None:
    install(["-I FORWARD -j Ingress", "-I FORWARD -j Egress", "-I INPUT -j Egress"])
    while True:
        began = time.monotonic()
        listed = subprocess.check_output(
            ["kubectl", "get", "pods,networkpolicies", "--all-namespaces", "--output=json"]
        )
        install(list(rules(json.loads(listed)["items"])))
        time.sleep(max(0.5, 2 * (time.monotonic() - began)))


if __name__ == "__main__":
    enforce()
