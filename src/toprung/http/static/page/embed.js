// The bare list, for a frame or a stream overlay: ?board=&period=&segment=&teams=&n=&theme=

import { $, put } from "../common/dom.js";
import { clientWith, keyInAddress } from "../common/session.js";
import { Rows } from "./rows.js";

const { board, period, segment, teams, n = 10, theme = "" } = Object.fromEntries(new URLSearchParams(location.search));
const rows = new Rows();

document.documentElement.dataset.theme = theme;
put($("top"), rows.element);
try {
  for await (const page of clientWith(keyInAddress()).ranking(board, { period, segment, teams }).watchTop(n)) {
    rows.show(page.entries);
  }
} catch (error) {
  rows.clear();
  put($("notice"), error.message);
}
