"""Upload a file to a running service, learn from it, and print the machine as DOT.

UNIFILAR_TOKEN=... python over_rest.py http://127.0.0.1:8000 log.csv
"""

import os
import sys
import time
from pathlib import Path

import httpx

address, path = sys.argv[1:]
headers = {"Authorization": f"Bearer {os.environ['UNIFILAR_TOKEN']}"}
api = httpx.Client(base_url=f"{address}/api/v1", headers=headers, timeout=120)


def answer(response: httpx.Response) -> httpx.Response:
    if response.is_error:
        sys.exit(response.text)
    return response


upload = {"file": (Path(path).name, Path(path).read_bytes())}
dataset = answer(api.post("/datasets", files=upload)).json()
spec = {"name": dataset["name"], "environment": {"kind": "dataset", "id": dataset["id"]}}
run = answer(api.post("/runs", json=spec)).json()
while run["status"] in ("queued", "running"):
    time.sleep(1)
    run = answer(api.get(f"/runs/{run['id']}")).json()
if run["status"] != "succeeded":
    sys.exit(run["error"] or run["status"])

for warning in run["result"]["verdict"]["warnings"]:
    print(warning["message"], file=sys.stderr)
print(answer(api.get(f"/runs/{run['id']}/export/dot")).text)
