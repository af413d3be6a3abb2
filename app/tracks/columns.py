"""The columns of a table of tracks."""

from app.feed.columns import Wanted
from app.tracks.limits import check_points

LABELS = ("track_id", "vehicle_id", "vehicle_class", "id")
COLUMNS = {
    "track_id": (
        *("track_id", "trajectory_id", "traj_id", "trace_id", "trip_id", "轨迹编号", "轨迹ID"),
        *("軌跡編號", "行程编号", "行程ID", "订单号", "订单ID"),
    ),
    "time": (
        *("time", "timestamp", "datetime", "gps_time", "recorded_at", "ts", "t", "定位时间"),
        *("GPS时间", "时间", "时间戳", "采集时间", "上报时间", "定位時間", "時間"),
    ),
    "lon": ("lon", "lng", "longitude", "long", "gps_lon", "gps_lng", "经度", "經度", "x"),
    "lat": ("lat", "latitude", "gps_lat", "纬度", "緯度", "y"),
    "vehicle_id": (
        *("vehicle_id", "plate", "vehicle", "taxi_id", "truck_id", "car_id", "bus_id", "vin", "device_id", "车牌号"),
        *("车牌号码", "车牌", "车辆编号", "车辆ID", "终端编号", "设备号", "車牌", "車牌號碼"),
    ),
    "vehicle_class": ("vehicle_class", "vehicle_type", "class", "车型", "车辆类型", "車型", "車種"),
    "id": ("id", "name", "编号"),  # names a track only where nothing else does, and if it is not a row's number
}
TRACKS = Wanted(
    COLUMNS, ("time", "lon", "lat"), "tracks need track_id, time, lon and lat", check_points, ("lon", "lat")
)
