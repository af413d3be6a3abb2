// Numbers and times. The service writes times in its own zone, so they are cut from the text and never converted.

import { t } from "./text.js";

export const NONE = "–";

export function number(value, digits = 0) {
  return value?.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits }) ?? NONE;
}

/** A small number keeps a decimal. */
export const amount = (value) => number(value, Math.abs(value) < 10 && !Number.isInteger(value) ? 1 : 0);

export function percent(share) {
  if (share == null) return NONE;
  return share > 0 && share < 0.005 ? "<1%" : share >= 0.995 && share < 1 ? ">99%" : `${Math.round(share * 100)}%`;
}

/** For a figure that is in per cent already. */
export const score = (value) => (value == null ? NONE : `${number(value, 1)}%`);

export const minute = (iso) => iso?.slice(11, 16) ?? NONE;
export const second = (iso) => iso?.slice(11, 19) ?? NONE;
export const day = (iso) => iso?.slice(0, 10) ?? NONE;
export const dayMinute = (iso) => (iso ? `${day(iso)} ${minute(iso)}` : NONE);
export const daySecond = (iso) => (iso ? `${day(iso)} ${second(iso)}` : NONE);

/** With no more of the date than tells it from `now`. */
export function brief(iso, now) {
  if (!iso || day(iso) === day(now)) return minute(iso);
  return dayMinute(iso).slice(iso.slice(0, 4) === now?.slice(0, 4) ? 5 : 0);
}

export const secondsBetween = (from, to) => (Date.parse(to) - Date.parse(from)) / 1000;

/** On the same clock and without an offset, as the API and a datetime-local field both take it. */
export function shifted(iso, minutes) {
  return new Date(Date.parse(`${iso.slice(0, 19)}Z`) + minutes * 60_000).toISOString().slice(0, 16);
}

/** To the minute, so that journeys of hours can be told apart. */
export function travelTime(seconds) {
  const minutes = Math.round(seconds / 60);
  if (minutes >= 60) return t("unit.hours_minutes", { hours: Math.floor(minutes / 60), minutes: minutes % 60 });
  return t("unit.minutes", { n: amount(Math.round(seconds / 6) / 10) });
}

export const kilometres = (km) => (km == null ? NONE : t("unit.km", { n: number(km, km < 100 ? 1 : 0) }));

export function duration(seconds) {
  if (seconds == null) return NONE;
  if (seconds < 90) return t("unit.seconds", { n: number(seconds) });
  if (seconds < 5400) return t("unit.minutes", { n: number(seconds / 60) });
  if (seconds < 172_800) return t("unit.hours", { n: amount(seconds / 3600) });
  return t("unit.days", { n: number(seconds / 86_400) });
}
