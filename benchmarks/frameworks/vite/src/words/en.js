export default "High water";
