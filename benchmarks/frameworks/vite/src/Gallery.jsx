import { use } from "react";
import Card from "./Card.jsx";
import "./gallery.css";

const gallery = fetch(`${import.meta.env.BASE_URL}data/gallery.json`).then((answer) => answer.json());

export default function Gallery() {
  return <div className="gallery">{use(gallery).map(({ image }) => <Card key={image} picture={image} />)}</div>;
}
