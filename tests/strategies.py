"""Reads drawn from so few values that they often collide, conflict, and cross midnight and the silence."""

from datetime import datetime, timedelta

from hypothesis import strategies as st

_START = datetime(2023, 3, 6, 6)  # 22:00 UTC
_MINUTES = [0, 1, 30, 60, 61, 119, 121, 150, 181, 242, 3000]

reads = st.fixed_dictionaries(
    {
        "trip_id": st.sampled_from([None, None, "T1", "T2"]),
        "vehicle_id": st.sampled_from([None, "皖A12345_0", "皖A12345_1", 'V "2", \\N']),
        "kind": st.sampled_from(["entry", "gantry", "gantry", "gantry", "exit", "camera"]),
        "point_id": st.sampled_from(["A", "B", "门架3"]),
        "time": st.sampled_from([(_START + timedelta(minutes=minutes)).isoformat() for minutes in _MINUTES]),
        "vehicle_class": st.sampled_from([None, "1", "11", "货车"]),
        "lane": st.sampled_from([None, "1", "2"]),
        "record_id": st.sampled_from(["R1", "R2"]),
    }
)
bad_records = st.sampled_from([{"time": "never", "point_id": "A"}, {"point_id": "A"}, 7, {"time": "2023-03-06 08:00"}])
