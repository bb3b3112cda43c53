import Card from "./Card.jsx";

const ship = (name) => new URL(`./ships/${name}.png`, import.meta.url).href;

export default function Home() {
  return ["brig", "ketch", "sloop"].map((name) => <Card key={name} picture={ship(name)} />);
}
