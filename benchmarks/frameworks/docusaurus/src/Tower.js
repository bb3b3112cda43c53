import tower from "./tower.png";

export default function Tower() {
  return <img src={tower} alt="" />;
}
