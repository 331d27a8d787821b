const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const SCORES = /^(low|high|scores|stats|weights|trimmed|max_points_per_second|(\w+_|sub)?score(_gap)?)$/;
export function parse(text) {
    const marked = text.replace(STRING_OR_NUMBER, (it) => (it[0] === '"' ? `"s${it.slice(1)}` : `"n${it}"`));
    return unmarked(JSON.parse(marked), "plain");
}
function unmarked(value, within) {
    if (typeof value === "string") {
        const text = value.slice(1);
        return value[0] === "s" ? text : within === "score" ? withoutExponent(text) : Number(text);
    }
    if (Array.isArray(value))
        return value.map((item) => unmarked(item, within));
    if (value === null || typeof value !== "object")
        return value;
    const fields = Object.entries(value).map(([marked, item]) => {
        const key = marked.slice(1);
        const own = key === "metadata" ? "metadata" : SCORES.test(key) ? "score" : "plain";
        return [key, unmarked(item, within === "plain" ? own : within)];
    });
    return Object.fromEntries(fields);
}
function withoutExponent(text) {
    const [, sign, first, rest = "", zeros] = /^(-?)(\d)(?:\.(\d+))?E-(\d+)$/.exec(text) ?? [];
    return zeros ? `${sign}0.${"0".repeat(Number(zeros) - 1)}${first}${rest}` : text;
}
export function stringify(value) {
    return JSON.stringify(value, (key, item) => {
        if (typeof item === "number" && /^(score|subscore|player_id|match_id)$/.test(key) && !(Math.abs(item) < 2 ** 53)) {
            throw new RangeError(`the ${key} ${item} is not exact as a number; give a bigint or a string`);
        }
        return typeof item === "bigint" ? String(item) : item;
    });
}
