import "./card.css";

export default function Card({ picture }) {
  return <figure className="card"><img src={picture} alt="" /></figure>;
}
