import { use } from "react";

const worker = new Worker(new URL("./tides.js", import.meta.url), { type: "module" });
const height = new Promise((resolve) => (worker.onmessage = ({ data }) => resolve(data)));
const language = navigator.language.startsWith("da") ? "da" : "en";
const words = import(`./words/${language}.js`);

export default function Tides() {
  return <p>{use(words).default} {use(height)}</p>;
}
